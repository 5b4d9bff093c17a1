<!-- Booster T1: 1.18 m, 31.7 kg, 23 joints.
     Link lengths, masses and joint ranges are the published figures, rounded. The solid shapes are ours,
     sized to lie, kneel and push off the floor as the real shell does.
     The floor and the actuators are added from the robot file. -->
<mujoco model="t1">
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.9 0.91 0.93 1"/>
    <default class="dark"><geom rgba="0.16 0.17 0.2 1"/></default>
    <default class="accent"><geom rgba="0.95 0.45 0.1 1"/></default>
    <default class="motor"><geom type="cylinder" rgba="0.3 0.32 0.36 1"/></default>
    <!-- Solid parts meet the ground. Only the feet also meet each other. -->
    <default class="solid"><geom contype="1"/></default>
    <default class="left_foot"><geom type="box" contype="3" rgba="0.16 0.17 0.2 1"/></default>
    <default class="right_foot"><geom type="box" contype="1" conaffinity="2" rgba="0.16 0.17 0.2 1"/></default>
  </default>
  <worldbody>
    <body name="torso" pos="0 0 0.689">
      <freejoint/>
      <inertial mass="11.7" pos="0.055 0 0.105" diaginertia="0.092 0.077 0.056"/>
      <geom class="solid" type="box" size="0.085 0.09 0.145" pos="0.06 0 0.12"/>
      <geom class="dark" type="cylinder" size="0.055 0.05" pos="0.0625 0 -0.04"/>
      <geom class="accent" type="ellipsoid" size="0.008 0.035 0.012" pos="0.145 0 0.18"/>
      <body name="neck" pos="0.0625 0 0.243">
        <inertial mass="0.44" pos="0 0 0.057" diaginertia="0.00024 0.00015 0.00022"/>
        <joint name="AAHead_yaw" axis="0 0 1" range="-0.96 0.96"/>
        <geom class="motor" size="0.028 0.05" pos="0 0 0.045"/>
        <body name="head" pos="0 0 0.062">
          <inertial mass="0.63" pos="0.008 0 0.099" diaginertia="0.002 0.0019 0.0017"/>
          <joint name="Head_pitch" axis="0 1 0" range="-0.26 0.77"/>
          <geom class="solid" size="0.08" pos="0.01 0 0.11"/>
          <geom class="dark" type="ellipsoid" size="0.06 0.066 0.04" pos="0.04 0 0.115"/>
        </body>
      </body>
      <body name="left_shoulder" pos="0.0575 0.106 0.219">
        <inertial mass="0.53" pos="0 0.045 0" diaginertia="0.0013 0.0003 0.0014"/>
        <joint name="Left_Shoulder_Pitch" axis="0 1 0" range="-3.22 1.13" armature="0.05"/>
        <geom class="accent" size="0.048" pos="0 0.042 0"/>
        <body name="left_arm_root" pos="0 0.047 0">
          <inertial mass="0.16" pos="0.004 0.038 0" diaginertia="0.00035 0.00018 0.0004"/>
          <joint name="Left_Shoulder_Roll" axis="1 0 0" range="-1.57 1.48"/>
          <body name="left_upper_arm" pos="0 0.0605 0">
            <inertial mass="1.02" pos="0 0.085 0" diaginertia="0.013 0.0006 0.013"/>
            <joint name="Left_Elbow_Pitch" axis="0 1 0" range="-2.18 2.18" armature="0.05"/>
            <geom class="solid" type="capsule" size="0.034" fromto="0 0 0 0 0.11 0"/>
            <body name="left_forearm" pos="0 0.147 0">
              <inertial mass="0.33" pos="0 0.11 0" diaginertia="0.008 0.0002 0.008"/>
              <joint name="Left_Elbow_Yaw" axis="0 0 1" range="-2.02 0"/>
              <geom class="motor" size="0.032 0.033"/>
              <geom class="solid" type="capsule" size="0.028" fromto="0 0.045 0 0 0.175 0"/>
              <geom class="dark" contype="1" size="0.031" pos="0 0.215 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="right_shoulder" pos="0.0575 -0.106 0.219">
        <inertial mass="0.53" pos="0 -0.045 0" diaginertia="0.0013 0.0003 0.0014"/>
        <joint name="Right_Shoulder_Pitch" axis="0 1 0" range="-3.22 1.13" armature="0.05"/>
        <geom class="accent" size="0.048" pos="0 -0.042 0"/>
        <body name="right_arm_root" pos="0 -0.047 0">
          <inertial mass="0.16" pos="0.004 -0.038 0" diaginertia="0.00035 0.00018 0.0004"/>
          <joint name="Right_Shoulder_Roll" axis="1 0 0" range="-1.48 1.57"/>
          <body name="right_upper_arm" pos="0 -0.0605 0">
            <inertial mass="1.02" pos="0 -0.085 0" diaginertia="0.013 0.0006 0.013"/>
            <joint name="Right_Elbow_Pitch" axis="0 1 0" range="-2.18 2.18" armature="0.05"/>
            <geom class="solid" type="capsule" size="0.034" fromto="0 0 0 0 -0.11 0"/>
            <body name="right_forearm" pos="0 -0.147 0">
              <inertial mass="0.33" pos="0 -0.11 0" diaginertia="0.008 0.0002 0.008"/>
              <joint name="Right_Elbow_Yaw" axis="0 0 1" range="0 2.02"/>
              <geom class="motor" size="0.032 0.033"/>
              <geom class="solid" type="capsule" size="0.028" fromto="0 -0.045 0 0 -0.175 0"/>
              <geom class="dark" contype="1" size="0.031" pos="0 -0.215 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="pelvis" pos="0.0625 0 -0.1155">
        <inertial mass="2.58" pos="0.002 0 0.007" diaginertia="0.0053 0.0053 0.0048"/>
        <joint name="Waist" axis="0 0 1" range="-1.01 1.01"/>
        <geom class="solid" type="capsule" size="0.06" fromto="0 -0.025 0 0 0.025 0"/>
        <body name="left_hip" pos="0 0.106 0">
          <inertial mass="1.02" pos="0 -0.007 -0.018" diaginertia="0.0018 0.0014 0.0013"/>
          <joint name="Left_Hip_Pitch" axis="0 1 0" range="-2.96 2.19"/>
          <geom class="motor" contype="1" size="0.045" fromto="-0.045 0 -0.02 0.045 0 -0.02"/>
          <body name="left_hip_yoke" pos="0 0 -0.02">
            <inertial mass="0.385" pos="0.001 0 -0.054" diaginertia="0.0015 0.0017 0.0005"/>
            <joint name="Left_Hip_Roll" axis="1 0 0" range="-0.2 1.53"/>
            <body name="left_thigh" pos="0 0 -0.082">
              <inertial mass="2.17" pos="-0.007 0 -0.089" diaginertia="0.025 0.026 0.0028"/>
              <joint name="Left_Hip_Yaw" axis="0 0 1" range="-1 1"/>
              <geom class="solid" type="capsule" size="0.045" fromto="0 0 0.005 -0.01 0 -0.085"/>
              <body name="left_shin" pos="-0.014 0 -0.134">
                <inertial mass="1.82" pos="-0.006 0 -0.123" diaginertia="0.035 0.035 0.002"/>
                <joint name="Left_Knee_Pitch" axis="0 1 0" range="0 2.14"/>
                <geom class="motor" contype="1" size="0.055" fromto="0 -0.047 0 0 0.047 0"/>
                <geom class="accent" type="cylinder" size="0.028" fromto="0 -0.051 0 0 0.051 0"/>
                <geom class="solid" type="box" size="0.05 0.04 0.07" pos="0 0 -0.15"/>
                <geom class="dark" type="capsule" size="0.024" fromto="0 0 -0.2 0 0 -0.275"/>
                <body name="left_ankle" pos="0 0 -0.28">
                  <inertial mass="0.073" pos="-0.004 0 -0.008" diaginertia="1e-5 3e-5 3e-5"/>
                  <joint name="Left_Ankle_Pitch" axis="0 1 0" range="-0.87 0.35" armature="0.05"/>
                  <body name="left_foot" pos="0 0 -0.012">
                    <inertial mass="0.685" pos="0 0 -0.009" diaginertia="0.0017 0.0024 0.0027"/>
                    <joint name="Left_Ankle_Roll" axis="1 0 0" range="-0.44 0.44" armature="0.05"/>
                    <geom name="left_foot" class="left_foot" size="0.112 0.05 0.022" pos="0.01 0 -0.021"/>
                    <geom type="ellipsoid" size="0.105 0.047 0.022" pos="0.012 0 -0.008"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
        <body name="right_hip" pos="0 -0.106 0">
          <inertial mass="1.02" pos="0 0.007 -0.018" diaginertia="0.0018 0.0014 0.0013"/>
          <joint name="Right_Hip_Pitch" axis="0 1 0" range="-2.96 2.19"/>
          <geom class="motor" contype="1" size="0.045" fromto="-0.045 0 -0.02 0.045 0 -0.02"/>
          <body name="right_hip_yoke" pos="0 0 -0.02">
            <inertial mass="0.385" pos="0.001 0 -0.054" diaginertia="0.0015 0.0017 0.0005"/>
            <joint name="Right_Hip_Roll" axis="1 0 0" range="-1.53 0.2"/>
            <body name="right_thigh" pos="0 0 -0.082">
              <inertial mass="2.17" pos="-0.007 0 -0.089" diaginertia="0.025 0.026 0.0028"/>
              <joint name="Right_Hip_Yaw" axis="0 0 1" range="-1 1"/>
              <geom class="solid" type="capsule" size="0.045" fromto="0 0 0.005 -0.01 0 -0.085"/>
              <body name="right_shin" pos="-0.014 0 -0.134">
                <inertial mass="1.82" pos="-0.006 0 -0.123" diaginertia="0.035 0.035 0.002"/>
                <joint name="Right_Knee_Pitch" axis="0 1 0" range="0 2.14"/>
                <geom class="motor" contype="1" size="0.055" fromto="0 0.047 0 0 -0.047 0"/>
                <geom class="accent" type="cylinder" size="0.028" fromto="0 0.051 0 0 -0.051 0"/>
                <geom class="solid" type="box" size="0.05 0.04 0.07" pos="0 0 -0.15"/>
                <geom class="dark" type="capsule" size="0.024" fromto="0 0 -0.2 0 0 -0.275"/>
                <body name="right_ankle" pos="0 0 -0.28">
                  <inertial mass="0.073" pos="-0.004 0 -0.008" diaginertia="1e-5 3e-5 3e-5"/>
                  <joint name="Right_Ankle_Pitch" axis="0 1 0" range="-0.87 0.35" armature="0.05"/>
                  <body name="right_foot" pos="0 0 -0.012">
                    <inertial mass="0.685" pos="0 0 -0.009" diaginertia="0.0017 0.0024 0.0027"/>
                    <joint name="Right_Ankle_Roll" axis="1 0 0" range="-0.44 0.44" armature="0.05"/>
                    <geom name="right_foot" class="right_foot" size="0.112 0.05 0.022" pos="0.01 0 -0.021"/>
                    <geom type="ellipsoid" size="0.105 0.047 0.022" pos="0.012 0 -0.008"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
