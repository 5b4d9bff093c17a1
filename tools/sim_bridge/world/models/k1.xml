<!-- Booster K1: 0.95 m, 19.7 kg, 22 joints.
     Link lengths, masses and joint ranges are the published figures, rounded. The solid shapes are ours,
     sized to lie, kneel and push off the floor as the real shell does.
     The floor and the actuators are added from the robot file. -->
<mujoco model="k1">
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.9 0.91 0.93 1"/>
    <default class="dark"><geom rgba="0.16 0.17 0.2 1"/></default>
    <default class="accent"><geom rgba="0.1 0.65 0.6 1"/></default>
    <default class="motor"><geom type="cylinder" rgba="0.3 0.32 0.36 1"/></default>
    <!-- Solid parts meet the ground. Only the feet also meet each other. -->
    <default class="solid"><geom contype="1"/></default>
    <default class="left_foot"><geom type="box" contype="3" rgba="0.16 0.17 0.2 1"/></default>
    <default class="right_foot"><geom type="box" contype="1" conaffinity="2" rgba="0.16 0.17 0.2 1"/></default>
  </default>
  <worldbody>
    <body name="torso" pos="0 0 0.555">
      <freejoint/>
      <inertial mass="6.5" pos="-0.004 0 0.066" diaginertia="0.096 0.09 0.02"/>
      <geom class="solid" type="box" size="0.068 0.085 0.115" pos="0.003 0 0.1"/>
      <geom class="dark" type="cylinder" size="0.044 0.04" pos="0 0 -0.02"/>
      <geom class="solid" type="capsule" size="0.05" fromto="0 -0.028 -0.07 0 0.028 -0.07"/>
      <geom class="accent" type="ellipsoid" size="0.007 0.028 0.01" pos="0.071 0 0.155"/>
      <body name="neck" pos="0.006 0 0.215">
        <inertial mass="0.3" pos="0 0 0.032" diaginertia="0.00043 0.00042 0.00013"/>
        <joint name="AAHead_yaw" axis="0 0 1" range="-0.95 0.95" armature="0.002"/>
        <geom class="motor" size="0.023 0.035" pos="0 0 0.02"/>
        <body name="head" pos="0 0 0.033">
          <inertial mass="0.7" pos="0.011 0 0.081" diaginertia="0.006 0.0058 0.0018"/>
          <joint name="Head_pitch" axis="0 1 0" range="-0.3 0.8" armature="0.002"/>
          <geom class="solid" size="0.068" pos="0 0 0.075"/>
          <geom class="dark" type="ellipsoid" size="0.052 0.058 0.034" pos="0.026 0 0.08"/>
        </body>
      </body>
      <body name="left_shoulder" pos="0 0.077 0.1845">
        <inertial mass="0.5" pos="-0.003 0.062 -0.012" diaginertia="0.0022 0.0003 0.0022"/>
        <joint name="ALeft_Shoulder_Pitch" axis="0 1 0" range="-3.26 1.17" armature="0.001"/>
        <geom class="accent" contype="1" size="0.037" pos="0 0.066 -0.012"/>
        <body name="left_arm_root" pos="0.0025 0.068 -0.0135">
          <inertial mass="0.09" pos="0.017 0.018 0" diaginertia="9e-5 7e-5 1.1e-4"/>
          <joint name="Left_Shoulder_Roll" axis="1 0 0" range="-1.69 1.52" armature="0.001"/>
          <body name="left_upper_arm" pos="0 0.0444 0">
            <inertial mass="0.8" pos="0 0.073 0" diaginertia="0.006 0.0004 0.006"/>
            <joint name="Left_Elbow_Pitch" axis="0 1 0" range="-2.22 2.22" armature="0.001"/>
            <geom class="solid" type="capsule" size="0.029" fromto="0 0 0 0 0.09 0"/>
            <body name="left_forearm" pos="0 0.1215 0">
              <inertial mass="0.19" pos="-0.002 0.085 0.009" diaginertia="0.002 0.0001 0.002"/>
              <joint name="Left_Elbow_Yaw" axis="0 0 1" range="-2.39 0" armature="0.001"/>
              <geom class="motor" size="0.027 0.028"/>
              <geom class="solid" type="capsule" size="0.023" fromto="0 0.04 0 0 0.17 0"/>
              <geom class="dark" contype="1" size="0.026" pos="0 0.2 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="right_shoulder" pos="0 -0.077 0.1845">
        <inertial mass="0.5" pos="-0.003 -0.062 -0.012" diaginertia="0.0022 0.0003 0.0022"/>
        <joint name="ARight_Shoulder_Pitch" axis="0 1 0" range="-3.26 1.17" armature="0.001"/>
        <geom class="accent" contype="1" size="0.037" pos="0 -0.066 -0.012"/>
        <body name="right_arm_root" pos="0.0025 -0.068 -0.0135">
          <inertial mass="0.09" pos="0.017 -0.018 0" diaginertia="9e-5 7e-5 1.1e-4"/>
          <joint name="Right_Shoulder_Roll" axis="1 0 0" range="-1.52 1.69" armature="0.001"/>
          <body name="right_upper_arm" pos="0 -0.0444 0">
            <inertial mass="0.8" pos="0 -0.073 0" diaginertia="0.006 0.0004 0.006"/>
            <joint name="Right_Elbow_Pitch" axis="0 1 0" range="-2.22 2.22" armature="0.001"/>
            <geom class="solid" type="capsule" size="0.029" fromto="0 0 0 0 -0.09 0"/>
            <body name="right_forearm" pos="0 -0.1215 0">
              <inertial mass="0.19" pos="-0.002 -0.085 0.009" diaginertia="0.002 0.0001 0.002"/>
              <joint name="Right_Elbow_Yaw" axis="0 0 1" range="0 2.39" armature="0.001"/>
              <geom class="motor" size="0.027 0.028"/>
              <geom class="solid" type="capsule" size="0.023" fromto="0 -0.04 0 0 -0.17 0"/>
              <geom class="dark" contype="1" size="0.026" pos="0 -0.2 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="left_hip" pos="0 0.096 -0.077">
        <inertial mass="0.69" pos="-0.01 -0.002 -0.025" diaginertia="0.0008 0.001 0.0006"/>
        <joint name="Left_Hip_Pitch" axis="0 1 0" range="-3 2.21" armature="0.048"/>
        <geom class="motor" size="0.038" fromto="-0.045 0 -0.026 0.045 0 -0.026"/>
        <body name="left_hip_yoke" pos="0 0 -0.026">
          <inertial mass="0.13" pos="0.024 0 -0.025" diaginertia="0.00019 0.00026 0.00015"/>
          <joint name="Left_Hip_Roll" axis="1 0 0" range="-0.4 1.57" armature="0.034"/>
          <body name="left_thigh" pos="0.012 0 -0.0485">
            <inertial mass="1.65" pos="-0.008 -0.004 -0.088" diaginertia="0.016 0.016 0.0015"/>
            <joint name="Left_Hip_Yaw" axis="0 0 1" range="-1 1" armature="0.028"/>
            <geom class="solid" type="capsule" size="0.04" fromto="-0.004 0 -0.015 -0.01 0 -0.075"/>
            <body name="left_shin" pos="-0.014 0 -0.117">
              <inertial mass="1.5" pos="-0.001 0.003 -0.109" diaginertia="0.024 0.024 0.0012"/>
              <joint name="Left_Knee_Pitch" axis="0 1 0" range="0 2.23" armature="0.096"/>
              <geom class="motor" contype="1" size="0.042" fromto="0 -0.038 0 0 0.038 0"/>
              <geom class="accent" type="cylinder" size="0.023" fromto="0 -0.042 0 0 0.042 0"/>
              <geom class="solid" type="box" size="0.044 0.036 0.075" pos="0.006 0 -0.085"/>
              <geom class="dark" type="capsule" size="0.019" fromto="0 0 -0.14 0 0 -0.24"/>
              <body name="left_ankle" pos="0 0 -0.245">
                <inertial mass="0.04" pos="0 0 0" diaginertia="3e-6 3e-6 3e-6"/>
                <joint name="Left_Ankle_Pitch" axis="0 1 0" range="-0.87 0.345" armature="0.056"/>
                <body name="left_foot">
                  <inertial mass="0.49" pos="0.012 0 -0.014" diaginertia="0.00026 0.0012 0.0012"/>
                  <joint name="Left_Ankle_Roll" axis="1 0 0" range="-0.345 0.345" armature="0.056"/>
                  <geom name="left_foot" class="left_foot" size="0.09 0.035 0.016" pos="0.026 0 -0.022"/>
                  <geom type="ellipsoid" size="0.085 0.033 0.018" pos="0.026 0 -0.012"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip" pos="0 -0.096 -0.077">
        <inertial mass="0.69" pos="-0.01 0.002 -0.025" diaginertia="0.0008 0.001 0.0006"/>
        <joint name="Right_Hip_Pitch" axis="0 1 0" range="-3 2.21" armature="0.048"/>
        <geom class="motor" size="0.038" fromto="-0.045 0 -0.026 0.045 0 -0.026"/>
        <body name="right_hip_yoke" pos="0 0 -0.026">
          <inertial mass="0.13" pos="0.024 0 -0.025" diaginertia="0.00019 0.00026 0.00015"/>
          <joint name="Right_Hip_Roll" axis="1 0 0" range="-1.57 0.4" armature="0.034"/>
          <body name="right_thigh" pos="0.012 0 -0.0485">
            <inertial mass="1.65" pos="-0.008 0.004 -0.088" diaginertia="0.016 0.016 0.0015"/>
            <joint name="Right_Hip_Yaw" axis="0 0 1" range="-1 1" armature="0.028"/>
            <geom class="solid" type="capsule" size="0.04" fromto="-0.004 0 -0.015 -0.01 0 -0.075"/>
            <body name="right_shin" pos="-0.014 0 -0.117">
              <inertial mass="1.5" pos="-0.001 -0.003 -0.109" diaginertia="0.024 0.024 0.0012"/>
              <joint name="Right_Knee_Pitch" axis="0 1 0" range="0 2.23" armature="0.096"/>
              <geom class="motor" contype="1" size="0.042" fromto="0 0.038 0 0 -0.038 0"/>
              <geom class="accent" type="cylinder" size="0.023" fromto="0 0.042 0 0 -0.042 0"/>
              <geom class="solid" type="box" size="0.044 0.036 0.075" pos="0.006 0 -0.085"/>
              <geom class="dark" type="capsule" size="0.019" fromto="0 0 -0.14 0 0 -0.24"/>
              <body name="right_ankle" pos="0 0 -0.245">
                <inertial mass="0.04" pos="0 0 0" diaginertia="3e-6 3e-6 3e-6"/>
                <joint name="Right_Ankle_Pitch" axis="0 1 0" range="-0.87 0.345" armature="0.056"/>
                <body name="right_foot">
                  <inertial mass="0.49" pos="0.012 0 -0.014" diaginertia="0.00026 0.0012 0.0012"/>
                  <joint name="Right_Ankle_Roll" axis="1 0 0" range="-0.345 0.345" armature="0.056"/>
                  <geom name="right_foot" class="right_foot" size="0.09 0.035 0.016" pos="0.026 0 -0.022"/>
                  <geom type="ellipsoid" size="0.085 0.033 0.018" pos="0.026 0 -0.012"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
